"""What is settled before any training, and a fit as a cached job."""
