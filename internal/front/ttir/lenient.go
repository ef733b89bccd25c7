package ttir

// Lenient implements [front.Lenient].
func (*kernel) Lenient() {}
