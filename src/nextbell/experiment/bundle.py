def exists(folder):
    return False


def remove(folder):
    pass
