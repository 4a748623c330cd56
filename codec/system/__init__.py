"""What lies below everything else: files, folders, cores, memory and the terminal."""
