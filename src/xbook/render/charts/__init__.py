"""A book's charts, each as one SVG for every format and as words. A chart with no history to show is not drawn."""
