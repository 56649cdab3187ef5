"""What stands between a response's bytes and its text: headers, content codings and character encodings."""
