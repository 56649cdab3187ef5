"""Rules, run over stored pages. Nothing here touches the network."""
