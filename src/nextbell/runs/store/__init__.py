"""What is kept on disk: run folders, bundles, trust and migrations."""
