"""The Python API: the code of the commands, with DataFrames in and out."""
