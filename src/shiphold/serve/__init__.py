"""Everything on one machine: router workers and the analysis service, supervised."""
