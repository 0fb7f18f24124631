"""Models over HTTP: Annif's REST API, routes of our own, and the review page."""
