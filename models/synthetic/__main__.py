from isthmus.models.synthetic import main

main()
