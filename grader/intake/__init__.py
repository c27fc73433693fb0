"""Finds students' hand-ins in files, folders and downloads, and reads their code and staff's tables."""
