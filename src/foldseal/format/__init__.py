"""What a sealed bundle's meaning depends on."""
