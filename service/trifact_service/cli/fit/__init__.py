"""`trifact fit`: its options, what it prints and the files that it writes."""
