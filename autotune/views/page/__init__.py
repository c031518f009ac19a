"""The report as one HTML page, with its data, scripts and styles inside."""
