"""Each table of the report, as a `reports.table.Table`."""
