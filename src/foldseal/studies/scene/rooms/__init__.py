"""Generated rooms of boxes and spheres, with exact depth and normals. The world's z is up."""
