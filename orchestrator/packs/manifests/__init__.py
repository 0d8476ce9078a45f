"""What may be kept of an object outside its cluster, and what it takes to create the object again."""
