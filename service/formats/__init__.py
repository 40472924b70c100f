"""File formats: CSV and XLSX tables of trials and candidates, NumPy arrays, and study archives."""
