# Every training row is used.
{}
