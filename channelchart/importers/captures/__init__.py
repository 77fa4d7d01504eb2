"""What all Wi-Fi captures share. csiread decodes their packets; each format's file says what the numbers mean."""
