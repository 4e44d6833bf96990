"""Price files, calendars, side data and the Market that holds them."""
