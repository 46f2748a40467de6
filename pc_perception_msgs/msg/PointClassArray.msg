# Every class of the loaded model, in order of id.

PointClass[] classes
