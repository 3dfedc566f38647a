from sartor_cli.main import main

main()
