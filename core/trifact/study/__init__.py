"""What any experiment is made of: parameters, cells, the spec, trials and the registry."""
