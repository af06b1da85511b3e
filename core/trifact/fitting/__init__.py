"""Factorise a user's own matrix: read it, choose its sizes, fit it, and judge the fit."""
