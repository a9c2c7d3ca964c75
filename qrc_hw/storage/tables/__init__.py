"""From a text file or a workbook to a table of cells, with its headings."""
