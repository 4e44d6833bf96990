# Every option at the size that its own file gives.
{}
