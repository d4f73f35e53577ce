def erase_catheter(lumen):
    return False
