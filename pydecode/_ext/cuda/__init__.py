"""The extensions that call the NVIDIA driver. Importing them loads none of its libraries."""
