# Every feature goes to the model.
{}
