"""What `import foldseal` offers."""
