package main

func Example() {
	main()
	// Output: [-2.689 0.000 17.616]
}
