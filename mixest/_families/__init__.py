"""The discrete mixture families: log densities, statistics, M-steps and sampling."""
