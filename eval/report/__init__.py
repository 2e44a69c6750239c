"""report.html, report.json and the model card."""
