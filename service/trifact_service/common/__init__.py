"""Problems, formats and settings that the server and its clients share."""
