@parallel_example
