"""What `trifact fit` writes, prints and draws."""
