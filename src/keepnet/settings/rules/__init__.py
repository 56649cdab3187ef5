"""Rules as users give them: their definition, the examples to learn one from, and the files that hold them."""
