"""Presentation of results: terminal output, charts, the HTML page, the workbook and the saved files."""
