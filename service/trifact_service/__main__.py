from trifact_service.cli import main

main()
