from trifact_service.cli.main import main

main()
