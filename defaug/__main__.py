from defaug.cli import main

main()
