"""Each view reads its request, calls the library and picks a template."""
