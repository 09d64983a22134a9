"""Write what a class is handed: worksheets, keys, and a checker that pip installs."""
