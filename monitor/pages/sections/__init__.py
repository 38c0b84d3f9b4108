"""One file for each section of a page. `monitor.pages.catalogue` puts them in order."""
