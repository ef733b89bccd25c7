package ir

// Pass is one named step in a list of rewrites.
type Pass struct {
	Name string
	Run  func(*Func)
}

// Watcher is shown a function after each pass, to verify or print it. A nil Watcher does nothing.
type Watcher func(pass string, f *Func)

// After shows w what a pass has made.
func (w Watcher) After(pass string, f *Func) {
	if w != nil {
		w(pass, f)
	}
}

// RunPasses runs passes on f in order.
func RunPasses(f *Func, passes []Pass, watch Watcher) {
	for _, p := range passes {
		p.Run(f)
		watch.After(p.Name, f)
	}
}
