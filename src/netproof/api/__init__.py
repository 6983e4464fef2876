"""What users call, one module per job."""
