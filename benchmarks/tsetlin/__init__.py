"""The Tsetlin Machine's accuracy and speed."""
