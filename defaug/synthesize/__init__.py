"""New training images, from augmenters and generators."""
