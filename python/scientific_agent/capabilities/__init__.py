"""Built-in capabilities. The id `table.train` is the module `table_train`."""
