"""What is stored on disk, and how it is written without losing anything."""
