"""The local web app in which a person decides a scan's suspects, and labels new rows."""
