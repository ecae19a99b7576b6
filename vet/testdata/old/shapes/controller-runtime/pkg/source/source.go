package source

type Source interface{}

func Kind(cache, object any) Source { panic("a shape") }
