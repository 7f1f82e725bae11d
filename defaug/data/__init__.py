"""Read a data set: decode its photos once, and give each its defects, class and part."""
