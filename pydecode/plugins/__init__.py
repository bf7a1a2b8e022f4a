"""What other frameworks' official hooks take."""
