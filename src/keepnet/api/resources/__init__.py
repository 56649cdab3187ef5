"""What front ends ask of an open `Store` beyond its public methods, with one module for each kind of thing."""
