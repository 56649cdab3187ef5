"""Reading bodies: decompression, encodings, links, text and items. Nothing here does I/O."""
